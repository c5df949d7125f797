"""Each check says what is wrong with a project now; `incidents` turns that into incidents."""
