# Completion of ferf for bash. ferf itself says what fits, and file names are offered where nothing does.
_ferf() {
  mapfile -t COMPREPLY < <("$1" completion --line "${COMP_LINE:0:COMP_POINT}" bash 2>/dev/null)
}
complete -o default -F _ferf ferf
