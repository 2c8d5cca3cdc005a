"""What has been run: the journal, the record for the result, and the limits on making more."""
