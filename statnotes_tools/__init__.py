"""The command line, the site builder and grading."""
