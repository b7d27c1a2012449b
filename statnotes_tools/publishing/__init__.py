"""Building the book's site and PDF."""
