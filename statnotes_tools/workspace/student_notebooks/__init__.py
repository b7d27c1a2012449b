"""The notebooks that students run: plain Markdown, generated from the book's MyST source."""
