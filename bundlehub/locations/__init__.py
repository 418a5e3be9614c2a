"""What the actors of the stock half call: the layout in force, publishing, storing and handlers."""
