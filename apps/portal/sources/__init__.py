"""The list of sources, the wizard that adds one, and the pages of a running one."""
