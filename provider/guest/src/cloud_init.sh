# Prints "status: " and cloud-init's status, with any details. The sender defines as_root.
# Where only root may read cloud-init's settings, as on the RHEL family, the program fails for other users.
has_status() { printf '%s\n' "$said" | grep -q '^status:'; }
can_read() { cat "$1" >/dev/null 2>&1; }

said=$(cloud-init status --long 2>&1)
[ $? != 127 ] || exit 127
has_status || said=$(as_root cloud-init status --long 2>&1)

# User data may disable cloud-init for later boots, which says nothing of this one.
if ! has_status || printf '%s\n' "$said" | grep -q '^status: disabled'; then
    if result=$(cat /run/cloud-init/result.json 2>/dev/null) && [ "$result" ]; then
        case $(printf %s "$result" | tr -d ' \n') in
            *'"errors":[]'*) said='status: done' ;;
            *) said=$(printf 'status: error\n%s' "$result") ;;
        esac
    elif can_read /run/cloud-init/status.json || { ! has_status && can_read /run/cloud-init/enabled; }; then
        said='status: running'
    fi
fi
printf '%s\n' "$said"
