# shellcheck shell=bash
# Bash completion for opkit. It is installed under each command's name, and learns everything from
# that command's --help. Where it offers nothing, readline completes the names of files.

# Sets `value` and `description` from the line of --help for the option $1.
_opkit_look_up() {
	local line pattern='^  (-., | {4})(--[a-z-]+)([^ ]*) +(.*)'
	value='' description=''
	for line in "${help[@]}"; do
		if [[ $line =~ $pattern && ($1 == "${BASH_REMATCH[2]}" || "$1, " == "${BASH_REMATCH[1]}") ]]; then
			value=${BASH_REMATCH[3]} description=${BASH_REMATCH[4]}
			return
		fi
	done
}

# Offers those of the further arguments that go on from $1, which is how the line ends.
_opkit_offer() {
	local typed=$1 candidate
	shift
	for candidate; do
		# Readline replaces only `part`, which starts after the last = or colon.
		[[ $candidate != "$typed"* ]] || COMPREPLY+=("$part${candidate#"$typed"}")
	done
	[[ ${#COMPREPLY[@]} != 1 || ${COMPREPLY[0]} != *[=:] ]] || compopt -o nospace
}

_opkit_options() {
	local line names=() pattern='^  (-., | {4})(--[a-z-]+=?)'
	for line in "${help[@]}"; do
		[[ ! $line =~ $pattern ]] || names+=("${BASH_REMATCH[2]}")
	done
	compopt +o default
	_opkit_offer "$1" "${names[@]}"
}

_opkit_value() {
	local choices=() remark='(.*) \([^)]*\)(.*)' list='([a-z-]+, )+[a-z-]+,? or [a-z-]+'
	case ${value#=} in
	FILE | PATH) return ;;
	DIR | DIRS) compopt -o dirnames ;;
	PID*) choices=(/proc/[0-9]*) choices=("${choices[@]#/proc/}") ;;
	*)
		while [[ $description =~ $remark ]]; do
			description=${BASH_REMATCH[1]}${BASH_REMATCH[2]}
		done
		if [[ $description =~ $list ]]; then
			IFS=', ' read -r -a choices <<<"${BASH_REMATCH[0]/ or / }"
		elif [[ $description =~ directories|binaries ]]; then
			return
		fi
		;;
	esac
	compopt +o default
	_opkit_offer "${1##*,}" "${choices[@]}"
}

_opkit_tags() {
	local line tags=() files pattern='([a-z-]+:)[A-Z](.*)'
	[[ $1 != *:* ]] || return
	for line in "${help[@]}"; do
		[[ $line != Examples: ]] || break
		while [[ $line != *--* && $line =~ $pattern ]]; do
			tags+=("${BASH_REMATCH[1]}")
			line=${BASH_REMATCH[2]}
		done
	done
	_opkit_offer "$1" "${tags[@]}"
	[[ ${#COMPREPLY[@]} != 0 ]] || return
	mapfile -t files < <(compgen -f -- "$1")
	[[ ${#files[@]} == 0 ]] || compopt -o filenames
	COMPREPLY+=("${files[@]}")
}

_opkit() {
	local part=$2 help words word current value='' description='' options_ended=''
	COMPREPLY=()
	mapfile -t help < <("${1/#\~\//$HOME/}" --help 2>&1)
	# COMP_WORDS is split at = and colons too. The dot makes the last word count if it is empty.
	# shellcheck disable=SC2162 # a space after a backslash stays in its word
	IFS=$' \t' read -a words <<<"${COMP_LINE:0:COMP_POINT}."
	current=${words[-1]%.}
	for word in "${words[@]:1:${#words[@]}-2}"; do
		if [[ $value == =* ]]; then
			value=''
		elif [[ $word == -- ]]; then
			options_ended=1
		elif [[ $word == -?* && ! $options_ended ]]; then
			_opkit_look_up "$word"
		else
			# The rest belongs to the command that operf or ocount runs.
			[[ ${help[0]} != *COMMAND* ]] || return 0
		fi
	done

	if [[ $value == =* ]]; then
		_opkit_value "$current"
	elif [[ $current == --*=* && ! $options_ended ]]; then
		_opkit_look_up "${current%%=*}"
		_opkit_value "${current#*=}"
	elif [[ $current == -* && ! $options_ended ]]; then
		_opkit_options "$current"
	elif [[ ${help[0]} == *COMMAND* && $current != */* ]]; then
		mapfile -t COMPREPLY < <(compgen -c -- "$current")
	else
		_opkit_tags "$current"
	fi
	return 0
}

complete -o default -F _opkit "${BASH_SOURCE[0]##*/}"
