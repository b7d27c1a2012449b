"""Support for copies of the book that versions 0.1 and 0.2 created."""
