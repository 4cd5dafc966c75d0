# Completes halite's commands and flags in fish, and otherwise file names.
function __halite_complete
    set -lx COMP_LINE (commandline --cut-at-cursor --current-process)
    halite 2>/dev/null | string match --entire --regex .; or __fish_complete_path (commandline --current-token)
end
complete --command halite --no-files --arguments '(__halite_complete)'
