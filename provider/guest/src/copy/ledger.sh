# Reads and settles the records that ledger.rs describes. The sender defines $record_name, $id and $inherited.
# In a record, \001 stands for a line break in a path.
set -e
export LC_ALL=C
home=${pulumi_home:-${HOME:-$PWD}}
ledger=$home/.pulumi-copies
record=$ledger/$record_name

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

lines() {
    [ -z "$1" ] || printf '%s\n' "$1"
}

# Runs the awk program $1 on entries. A line of "--" starts the next part of its input.
on_entries() {
    awk '$0 == "--" { part++; next }
        { path = $0; sub(/^[^ ]* [^ ]* /, "", path); is_folder = $1 ~ /^(folder|parent|used)$/ }
        '"$1"
}

# Runs the command $1 with the paths of the entries as its arguments, and with $2 as its $0.
on_paths() {
    cut -d ' ' -f 3- | tr '\n\001' '\000\n' | xargs -0 sh -c '[ $# = 0 ] || '"$1" "${2-sh}"
}

files() { on_entries '!is_folder'; }
made_folders() { on_entries 'is_folder && $1 != "used"'; }
among() { { lines "$1"; echo --; cat; } | on_entries '!part { seen[path]; next } (path in seen)'; }
not_among() { { lines "$1"; echo --; cat; } | on_entries '!part { seen[path]; next } !(path in seen)'; }

entries() {
    cat "$@" </dev/null 2>/dev/null | sed '/^id /d'
}

other_entries() {
    set --
    for other in "$ledger"/*; do [ "$other" = "$record" ] || set -- "$@" "$other"; done
    entries "$@"
}

# Passes the entries whose files have the recorded content, and were not written after the record $1.
unchanged() {
    if command -v sha256sum >/dev/null; then sum=sha256sum
    elif command -v shasum >/dev/null; then sum='shasum -a 256'
    else sum='openssl dgst -sha256 -r'
    fi
    hashed=$(on_entries 'length($1) == 64')
    {
        lines "$hashed" | on_paths 'find "$@" -prune -type f ! -newer "$0" -exec '"$sum"' {} +' "$1" 2>/dev/null || :
        echo --
        lines "$hashed"
    } | on_entries '
        # The hash programs mark a line in which they have escaped the name.
        function unescaped(name,    pieces, count, i) {
            gsub(/\\\\/, "\002", name); gsub(/\\n/, "\001", name); gsub(/\\r/, "\r", name)
            count = split(name, pieces, "\002")
            name = pieces[1]
            for (i = 2; i <= count; i++) name = name "\\" pieces[i]
            return name
        }
        !part && /^\\/ { found[substr($0, 2, 64), unescaped(substr($0, 68))]; next }
        !part && length($1) == 64 && $1 !~ /[^0-9a-f]/ { last = $1 SUBSEP substr($0, 67); found[last]; next }
        # BusyBox escapes nothing, so any other line continues a name.
        !part { delete found[last]; last = last "\001" $0; found[last]; next }
        (($1, path) in found)'
}

# Under sudo the records stay the login's, whose other copies must read and write them.
leave_to_login() {
    [ -z "${pulumi_login-}" ] || chown -h "$pulumi_login" "$@" 2>/dev/null || :
}

# Adds the entries $1 to our record. The last copy to leave removes the folder, so it is made here.
add_to_record() (
    umask 077
    for pause in 0 1; do
        [ $pause = 0 ] || sleep $pause
        mkdir -p "$ledger" && leave_to_login "$ledger" && lines "$1" >>"$record" && leave_to_login "$record" && exit
    done 2>/dev/null
)

inherit() {
    [ -z "$inherited" ] || [ -f "$record" ] || add_to_record "id $id
$inherited" || :
}

# Gives up the entries $1 of our record, and prints the files that stay although no copy has them.
release() {
    [ "$1" ] || return 0
    held=$(other_entries | on_entries '$1 != "parent"')
    # The other copy removes such a file in its turn, and must be able to recognize it.
    shared=$(lines "$1" | among "$held" | unchanged "$record")
    for other in "$ledger"/*; do
        [ "$shared" ] && [ "$other" != "$record" ] || continue
        handed=$(lines "$shared" | among "$(entries "$other")")
        [ -z "$handed" ] || lines "$handed" >>"$other"
    done
    free=$(lines "$1" | not_among "$held")
    lines "$free" | unchanged "$record" | on_paths 'rm -f "$@"' || exit 1
    lines "$free" | made_folders | sort -r -k 3 | on_paths 'rmdir "$@"' 2>/dev/null || :
    lines "$free" | files | on_paths 'for path do [ ! -e "$path" ] || printf "%s\000" "$path"; done'
}
