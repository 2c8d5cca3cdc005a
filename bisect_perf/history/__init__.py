"""What lies between good and bad: releases, tags and the commit graph."""
