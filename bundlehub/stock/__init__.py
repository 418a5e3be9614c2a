"""The rules of the stock half, with no I/O: the layout, message bodies, files and arithmetic."""
