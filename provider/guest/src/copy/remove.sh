# Something else may since have taken a file's name, or moved into a folder. That stays.
remove_files() {
    for path do
        if [ -f "$path" ] && [ ! -L "$path" ]; then printf '%s\000' "$path"; fi
    done | xargs -0 sh -c '[ $# = 0 ] || rm -f "$@"' sh || exit 1
}

remove_folders() {
    [ $# = 0 ] || printf '%s\000' "$@" | xargs -0 rmdir 2>/dev/null || :
}
