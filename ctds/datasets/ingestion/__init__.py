"""Import of images, videos and labels."""
