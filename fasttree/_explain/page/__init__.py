"""The interactive page: its content, which Python computes, and its markup, style and scripts."""
