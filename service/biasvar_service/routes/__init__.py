"""The routes of the API. Each parses, makes one call and renders."""
