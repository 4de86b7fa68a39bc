# Gives up all that our record lists. The sender defines $destination.
printf 'report\000%s\000' "$destination"
inherit
if [ ! -f "$record" ]; then
    [ ! -e "$destination" ] || printf 'unrecorded\000'
elif grep -qxF "id $id" "$record"; then
    # Two copies that leave at once would each leave a shared file to the other. The wait ends, because a
    # guest that lost power still has the lock.
    tries=0
    until mkdir "$ledger/.lock" 2>/dev/null || [ $((tries += 1)) = 100 ]; do sleep 0.1 2>/dev/null || sleep 1; done
    trap 'rmdir "$ledger/.lock" "$ledger" 2>/dev/null || :' EXIT
    trap 'exit 1' HUP INT TERM PIPE
    release "$(entries "$record")"
    rm -f "$record"
fi
printf 'end\000'
