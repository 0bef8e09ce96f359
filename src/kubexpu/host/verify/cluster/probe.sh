# What a test pod runs; its arguments are cardprobe's. The image need have only sh, cat and sleep.
# Kubelet rewrites a dollar sign before a round bracket or another dollar sign, so none is used.
trap 'exit 0' TERM
PATH=/kubexpu-verify:$PATH:/usr/local/bin:/usr/local/sbin
table=/user/serverid/devindex/config/hccl.json

section() {
    name=$1
    shift
    echo "== $name"
    "$@" 2>&1
    printf '\n== %s ended %d\n' "$name" $?
}

devices() {
    for device in /dev/davinci[0-9]* /dev/nvidia[0-9]*; do
        [ ! -c "$device" ] || echo "$device"
    done
}

completed_table() {
    for pause in 1 1 1 1 2 2 2 5 5 10; do
        read -r text <"$table"
        case $text in *'"completed"'*) break ;; esac
        sleep $pause
    done
    cat "$table"
}

# CANN's images put it on the loader's path in an entry point, which this script has replaced.
with_cann() {
    for setup in /usr/local/Ascend/cann/set_env.sh /usr/local/Ascend/*/set_env.sh; do
        [ -r "$setup" ] && exec bash -c '. "$0" >/dev/null; exec "$@"' "$setup" "$@"
    done
    exec "$@"
}

section devices devices
case $1 in
nvidia) section tool nvidia-smi -L ;;
ascend) section tool npu-smi info ;;
esac
section variables echo "RANK=$RANK WORLD_SIZE=$WORLD_SIZE MASTER_ADDR=$MASTER_ADDR"
[ ! -e "$table" ] || section table completed_table

# With no arguments it ends with 2, unless this image cannot run it.
cardprobe 2>/dev/null
if [ $? = 2 ]; then
    with_cann cardprobe "$@" hold &
else
    section unrunnable cardprobe
    echo '{"step":"hold"}'
    sleep 86400 &
fi
wait $!
