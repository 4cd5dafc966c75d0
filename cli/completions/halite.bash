# Completes halite's commands and flags in bash, and otherwise file names.
_halite() {
	COMPREPLY=($(COMP_LINE=${COMP_LINE:0:COMP_POINT} "${1/#\~/$HOME}" 2>/dev/null))
}
complete -o default -F _halite halite
