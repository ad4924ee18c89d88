# This starts ss-shell on a far host. sh reads it from stdin, after a line that sets:
#
#   ss_system   a pattern for what `uname -sm` prints where the caller's program can run
#   ss_name     the name of the program's copy, with its hash
#   ss_sum      what cksum prints for the program: its CRC and its size
#   ss_part     a file name that no other call has
#   ss_version  the caller's version
#
# The prefix keeps these from changing a variable that the user has exported. The braces make sh read to the end before
# it runs anything, since what follows on stdin is not for sh. start.go reads what `say` prints.
#
# shellcheck shell=sh disable=SC2154
{
	ss_dir=${XDG_CACHE_HOME:-$HOME/.cache}/shellstreaming
	ss_copy=$ss_dir/$ss_name
	ss_part=$ss_dir/$ss_part

	say() { printf '\nss-shell-login %s %s\n' "$1" "$2"; }

	run() {
		say run
		exec "$1" --far-end "$ss_version"
	}

	# instead says why no copy can run here, and tries an installed ss-shell.
	instead() {
		say "$1" "$2"
		run ss-shell
	}

	intact() { [ -f "$1" ] && [ -x "$1" ] && [ "$(cksum <"$1")" = "$ss_sum" ]; }

	prepare() (
		command -v cksum >/dev/null || { echo "the host has no cksum to check it"; exit 1; }
		umask 077
		mkdir -p "$ss_dir" || exit
		[ -O "$ss_dir" ] || { echo "it belongs to another user"; exit 1; }
		chmod 700 "$ss_dir" || exit
		trap 'rm -f "$ss_part"' EXIT
		true >"$ss_part" && chmod 700 "$ss_part" || exit
		[ -x "$ss_part" ] || { echo "it is mounted noexec"; exit 1; }
	)

	# watch tells the caller that bytes still arrive, and ends the process $1 when none have for 15 seconds. sshd itself
	# takes hours to notice a cut link.
	watch() {
		trap 'kill $!; exit' TERM
		idle=0
		while [ $idle -lt 15 ]; do
			sleep 1 >/dev/null &
			wait $!
			idle=$((idle + 1))
			if [ "$(cat <&5 | wc -c)" -gt 0 ]; then
				idle=0
				say more >&7
			fi
		done
		kill "$1"
	}

	# receive keeps the bytes in a file with no name until all have come, so that nothing is left if it is killed.
	# Its status is 9 if they do not come whole, for which the host is not to blame.
	receive() (
		umask 077
		trap 'rm -f "$ss_part"' EXIT
		trap 'exit 1' HUP PIPE TERM
		# shellcheck disable=SC2094 # 4 is for the copy, and 5 for watch
		exec 3>"$ss_part" 4<"$ss_part" 5<"$ss_part" 6<&0
		rm -f "$ss_part"
		say send >&7
		head -c "${ss_sum#* }" <&6 >&3 &
		reader=$!
		watch $reader >/dev/null 2>&1 &
		wait $reader
		status=$?
		kill $! 2>/dev/null
		wait
		[ $status -lt 128 ] || exit 9
		[ $status = 0 ] && cat <&4 >"$ss_part" && chmod 700 "$ss_part" || exit
		intact "$ss_part" || exit 9
		# A good copy is never replaced, because another host may be running it over NFS.
		ln "$ss_part" "$ss_copy" 2>/dev/null || intact "$ss_copy" || mv -f "$ss_part" "$ss_copy"
	)

	# prune keeps the four copies that were started last.
	prune() (
		cd "$ss_dir" || exit
		# shellcheck disable=SC2010 # only ls sorts by time, and these names are plain
		ls -t | grep '^ss-shell-[0-9a-f]*$' | grep -vx "$ss_name" | tail -n +4 | xargs rm -f
		find . -name 'part-*' -mmin +10 -exec rm -f {} +
	)

	ss_here=$(uname -sm)
	# shellcheck disable=SC2254 # it is a pattern
	case $ss_here in
	$ss_system) ;;
	*) instead foreign "$ss_here" ;;
	esac
	[ -O "$ss_dir" ] && intact "$ss_copy" && run "$ss_copy"
	intact "$(command -v ss-shell)" && run ss-shell

	ss_why=$(prepare 2>&1) || instead unfit "$ss_dir: ${ss_why##*: }"
	prune >/dev/null 2>&1
	{ ss_why=$(receive 2>&1); } 7>&1 && run "$ss_copy"
	[ $? = 9 ] || say failed "$ss_dir: ${ss_why##*: }"
	exit 1
}
