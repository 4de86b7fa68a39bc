# Decides, before anything moves, which paths become ours and what a replaced file passes on.
# The sender defines $sets_mode.

# The manifest's entries with their full paths, and the folders above them.
wanted_entries() {
    export folder
    on_entries '
        BEGIN { root = ENVIRON["folder"]; gsub(/\n/, "\001", root) }
        root path != "" { print $1, $2, root path; listed[root path] }
        END { for (; root != ""; sub("/[^/]*$", "", root)) if (!(root in listed)) print "parent -", root }
    ' <"$stage/manifest"
}

# Passes the entries that are a file where a folder is wanted, or the reverse, or lie inside such a folder.
in_the_way() {
    { lines "$wanted"; echo --; cat; } | on_entries '
        !part { kind[path] = is_folder; next }
        (path in kind) { if (kind[path] != is_folder) print; next }
        { while (sub("/[^/]*$", "", path)) if ((path in kind) && !kind[path]) { print; next } }'
}

# Prints "TYPE,MODE OWNER PATH" for each entry that exists, and for a link again for its target.
survey() {
    if stat -c %a / >/dev/null 2>&1; then format='-c "//%A,%a %u:%g %n"'
    elif stat -f %Lp / >/dev/null 2>&1; then format='-f "//%Sp,%Mp%Lp %u:%g %N"'
    else fail 'The guest has no stat program.'
    fi
    # No path holds "//", so any other line continues a name.
    { on_paths "{ stat $format \"\$@\"; stat -L $format \"\$@\"; } 2>/dev/null" || :; } |
        awk '/^\/\// { printf "%s%s", (NR > 1 ? "\n" : ""), substr($0, 3); next } { printf "\001%s", $0 } END { print "" }'
}

# The entries by which an existing path is a copy's work, and nobody else's.
copied_entries() {
    entries "$record"
    others=$(other_entries)
    lines "$others" | made_folders
    [ "$(lines "$others" | files | among "$wanted")" ] || return 0
    for other in "$ledger"/*; do
        [ "$other" = "$record" ] || entries "$other" | among "$wanted" | unchanged "$other"
    done
}

# Prints our new entries. Each staged file that must take after the old one goes to the file "heirs".
claim() {
    found=$(lines "$wanted
- - $stage/manifest" | survey) || exit 1
    export stage sets_mode
    : >"$stage/heirs"
    { lines "$found"; echo --; copied_entries; echo --; lines "$wanted"; } | on_entries '
        BEGIN { heirs = ENVIRON["stage"] "/heirs"; sample = ENVIRON["stage"] "/manifest"; gsub(/\n/, "\001", sample) }
        !part && /^l/ { link[path]; next }
        !part { mode[path] = substr($1, index($1, ",") + 1) + 0; owner[path] = $2; next }
        part == 1 { if ($1 != "kept" && $1 != "used") { copied[path, is_folder]; given[path, ($2 == "-" ? $2 : $2 + 0)] }; next }
        {
            is_ours = !(path in link) && (!(path in mode) || ((path, is_folder) in copied))
            if (is_ours) print; else if ($1 != "parent") print (is_folder ? "used" : "kept"), "-", path
            if (is_folder || !(path in mode)) next
            is_as_given = is_ours && (((path, mode[path]) in given) || ((path, "-") in given))
            keeps_mode = !ENVIRON["sets_mode"] && !is_as_given
            if (keeps_mode || owner[path] != owner[sample])
                printf "%s %s %d %d %s\n", owner[path], (keeps_mode ? mode[path] : $2), keeps_mode, is_ours, path >heirs
        }'
}

take_after_old_files() {
    escaped_break=$(printf '\001')
    while IFS= read -r line; do
        old=/${line#*/}
        case $old in *"$escaped_break"*) old=$(printf '%sx' "$old" | tr '\001' '\n') && old=${old%x} ;; esac
        new=$stage/new${old#"$base"}
        set -- ${line%%/*}
        chown "$1" "$new" 2>/dev/null || [ "$4" = 1 ] ||
            fail "$old belongs to $1, and this user cannot give its successor that owner; set sudo."
        # GNU's cp carries an access control list too.
        { [ "$3" = 1 ] && cp --attributes-only --preserve=mode "$old" "$new" 2>/dev/null; } || chmod "$2" "$new"
    done <"$stage/heirs"
}
