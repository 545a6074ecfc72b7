; Functionals wait for a message that never comes, so they cost nothing.
frameMode = var
