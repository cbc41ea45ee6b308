"""Audio, images and PDFs: checking them, and removing their metadata."""
