"""From verdicts to figures. `overview.Overview` is the way in, and `scope.Scope.find` leads back to the sessions."""
