"""The torch modules of SCFNet, its model files and its shipped weights."""
