"""What a run looks like: as JSON documents, and as text made from them."""
