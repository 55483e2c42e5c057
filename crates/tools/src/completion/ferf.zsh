#compdef ferf
# Completion of ferf for zsh. ferf itself says what fits, and file names are offered where nothing does.
_ferf() {
  local -a fitting
  fitting=(${(f)"$($words[1] completion --line "${(j: :)words[1,CURRENT-1]} $PREFIX" zsh 2>/dev/null)"})
  _describe word fitting || _files
}
if [[ $funcstack[1] == _ferf ]]; then _ferf "$@"; else compdef _ferf ferf; fi
