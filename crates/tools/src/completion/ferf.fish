# Completion of ferf for fish. ferf itself says what fits, and file names are offered where nothing does.
function __ferf_fitting
    set -l fitting (ferf completion --line (commandline -cp | string collect) fish 2>/dev/null)
    if set -q fitting[1]
        string join \n -- $fitting
    else
        __fish_complete_path (commandline -ct)
    end
end
complete -c ferf -f -a '(__ferf_fitting)'
