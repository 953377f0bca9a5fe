"""A reader for each app's export. It yields what people typed, and None for what the app wrote itself.

A reader of text returns None for text that is not its own. For JSON, `wrote` says whether a record is the
app's, and `message_in` reads one.
"""
