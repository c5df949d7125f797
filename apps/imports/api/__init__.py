"""The data-source routes that the lifecycle has a say in."""
