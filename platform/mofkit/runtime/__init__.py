"""Ray, servers, storage and the project's folder."""
