"""The Flask application: the API and the web pages."""
