"""Assignment of images to specimens."""
