"""Text to vectors, through a frozen Hugging Face model."""
