"""What moved the success rate: traffic, the agent or the judge. `comparison.compare` is the way in."""
