"""HTTP requests to outside services, with limits on their time and size."""
