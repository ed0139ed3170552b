"""The interactive page: its content, which Python works out, and its markup, styles and scripts."""
