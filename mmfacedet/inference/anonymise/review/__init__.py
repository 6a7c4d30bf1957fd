"""The local web page on which a user corrects what ``blur`` redacts."""
