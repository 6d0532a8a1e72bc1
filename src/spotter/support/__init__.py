"""What any program needs: text, files, processes and background jobs. It knows nothing of the layers above."""
