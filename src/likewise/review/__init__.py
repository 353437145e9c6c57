"""The local page in which a person labels, corrects and audits rows."""
