#compdef halite
# Completes halite's commands and flags in zsh, and otherwise file names.
_halite() {
	compset -P 1 '[-]*='
	compadd -- $(COMP_LINE="${words[1,CURRENT]}" ${~words[1]} 2>/dev/null) || _files
}
if [[ $funcstack[1] == _halite ]]; then _halite; else compdef _halite halite; fi
