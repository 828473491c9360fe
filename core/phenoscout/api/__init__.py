"""What every public function does for a script: it checks types, and takes data that is in memory."""
