"""One file for each public function, with its steps in order."""
