"""A user's copy of the book, and the notebooks that students work in."""
