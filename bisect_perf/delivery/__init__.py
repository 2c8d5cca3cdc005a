"""From an answer to a result, and to the files that the user keeps."""
