#include "format/base/command_text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "format/base/buffer.h"
#include "format/base/file_kind.h"
#include "format/base/text.h"

#define MASK "***"
#define SPACES " \t\r\n"
#define SEPARATORS SPACES ";&|"

enum {
	MAX_NESTING = 4,
	MAX_NAME = 128
};

/* Where an option's name does not say that its value is secret. */
static const struct program_option {
	const char *programs, *option;
	bool is_only_joined; /* mysql -p alone asks for the password */
} program_options[] = {
	{"mysql* mariadb*", "-p", true},
	{"7z 7za 7zr rar unrar", "-p", true},
	{"sshpass mongo* login cqlsh", "-p", false},
	{"zip unzip sqlcmd bcp ipmitool mosquitto_*", "-P", false},
	{"redis-* valkey-*", "-a", false},
	{"ldap*", "-w", false},
	{"openssl", "-k", false},
	{"openssl", "-K", false},
	{"ab", "-A", false},
	{"curl", "-u", false},
	{"curl", "-b", false},
	{"curl", "--user", false},
	{"curl", "--proxy-user", false},
};

static bool matches(const char *pattern, const char *text)
{
	return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* Reads a word as a shell does, and returns where it ends. */
static const char *take_word(const char *text, struct buffer *ret)
{
	ret->count = 0;
	for (char quote = 0; *text && (quote || !strchr(SEPARATORS, *text)); text++) {
		if (*text == quote)
			quote = 0;
		else if (!quote && (*text == '\'' || *text == '"'))
			quote = *text;
		else if (*text == '\\' && quote != '\'' && text[1])
			buffer_put_u8(ret, (uint8_t) * ++text);
		else
			buffer_put_u8(ret, (uint8_t)*text);
	}
	buffer_put_u8(ret, 0);
	return text;
}

static size_t name_length(const char *text)
{
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) ||
	       (text[length] && strchr("_.-", text[length])))
		length++;
	return length;
}

static bool contains_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts;
}

static bool is_secret_name(const char *name, size_t length)
{
	static const char *const secret[] = {
		"passw",   "passphrase", "pass ",    " passin ", " passout ", " passcode ",
		"pwd ",    " pw ",       "secret",   "token ",   "key ",      "credential",
		" creds ", "auth ",      " bearer ", "cookie ",  " jwt ",     " authorization ",
		" sig ",   "signature ", NULL};
	static const char *const harmless[] = {
		" file $",    " path $",    " dir $",      " size $", " length $",
		" count $",   " bits $",    " stdin $",    " type $", "^ no ",
		"^ bypass $", "^ monkey $", " sort key $", NULL};
	/* "-DapiKey" becomes "^ dapi key $", and "PassWord" is also tried as "^ password $". */
	for (int splits_case = 0; splits_case < 2; splits_case++) {
		char words[2 * MAX_NAME + 8] = "^ ", *out = words + 2;
		for (size_t i = length > MAX_NAME ? length - MAX_NAME : 0; i < length; i++) {
			int c = (unsigned char)name[i];
			bool starts_word = splits_case && i && isupper(c) &&
					   islower((unsigned char)name[i - 1]);
			if (out[-1] != ' ' && (starts_word || !isalpha(c)))
				*out++ = ' ';
			if (isalpha(c))
				*out++ = (char)tolower(c);
		}
		stpcpy(out - (out[-1] == ' '), " $");
		if (contains_any(words, secret) && !contains_any(words, harmless))
			return true;
	}
	return false;
}

/* Tokens that say what they are: GitHub's, GitLab's, Slack's, AWS's, sk- keys and JWTs. */
static bool is_known_token(const char *text, size_t length)
{
	static const char *const prefixes[] = {"ghp_",   "gho_",     "ghs_",  "github_pat_",
					       "glpat-", "xoxb-",    "xoxp-", "AKIA",
					       "sk-",    "sk_live_", "eyJ"};
	for (size_t i = 0; length >= 20 && i < COUNT_OF(prefixes); i++)
		if (text_starts_with(text, prefixes[i]))
			return true;
	return false;
}

/*
 * Where the first secret value starts, as in name=VALUE, Name: VALUE or "name":VALUE; else NULL.
 * Nothing tells where a value ends, so it takes the rest of the word.
 */
static const char *find_value(const char *word)
{
	for (const char *next = word; *next;) {
		size_t length = name_length(next);
		if (is_known_token(next, length))
			return next;
		if (!length) {
			next++;
			continue;
		}
		const char *name = next, *sign = name + length + strspn(name + length, "\\\"'] ");
		next = sign;
		/* Not the colons of a search path, a URL or a C++ name. */
		bool is_colon = *sign == ':' && sign[1] != ':' && sign[1] != '/' &&
				(name - word < 2 || name[-1] != '/');
		if ((*sign == '=' || is_colon) && is_secret_name(name, length)) {
			const char *value = sign + 1 + strspn(sign + 1, " ");
			return *value ? value : NULL;
		}
	}
	return NULL;
}

/* scheme://CREDENTIALS@host, user:PASSWORD@host, and Oracle's thin:user/PASSWORD@host. */
static char *mask_credentials(const char *word)
{
	const char *at = strrchr(word, '@');
	const char *colon = at ? memchr(word, ':', (size_t)(at - word)) : NULL;
	if (!colon)
		return mem_strdup(word);
	const char *scheme = memmem(word, (size_t)(at - word), "://", 3);
	const char *start = scheme ? scheme + 3 : colon + 1;
	bool is_path = scheme ? start[strcspn(start, "/:@")] == '/' : *start == '/';
	if (is_path || start == at || text_starts_with(at, "@sha256:"))
		return mem_strdup(word);
	return mem_printf("%.*s" MASK "%s", (int)(start - word), word, at);
}

struct masker {
	bool has_program[COUNT_OF(program_options)];
	bool expects_secret, expects_script;
};

/* Whether the next word is this one's secret value. */
static bool announces_secret(const char *word)
{
	size_t length = name_length(word);
	if (word[length] && strcmp(word + length, ":") != 0)
		return false;
	if (*word == '-' || word[length])
		return is_secret_name(word, length);
	/* As in "config set db_password VALUE", but not a program or a file. */
	return strcasecmp(word, "bearer") == 0 ||
	       (!strchr(word, '.') &&
		(strcasestr(word, "password") || strcasestr(word, "secret_")));
}

/* A name in the list may end in a star. fnmatch() is too slow for each word of a long command. */
static bool is_listed(const char *list, const char *name)
{
	for (const char *next = list; *next; next += *next == ' ') {
		const char *rest = name;
		for (; *next && *next != ' ' && *next == *rest; next++)
			rest++;
		if (*next == '*' || (!*rest && (!*next || *next == ' ')))
			return true;
		while (*next && *next != ' ')
			next++;
	}
	return false;
}

static const char *find_option_value(struct masker *masker, const char *word)
{
	const char *name = path_base_name(word);
	for (size_t i = 0; i < COUNT_OF(program_options); i++) {
		const struct program_option *known = &program_options[i];
		if (!masker->has_program[i]) {
			masker->has_program[i] = is_listed(known->programs, name);
		} else if (text_starts_with(word, known->option)) {
			const char *value = word + strlen(known->option);
			if (*value && (known->option[1] != '-' || *value++ == '='))
				return value;
			masker->expects_secret |=
				!word[strlen(known->option)] && !known->is_only_joined;
		}
	}
	return NULL;
}

static char *mask_line(const char *line, int depth);

/* NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it */
static char *mask_word(struct masker *masker, const char *word, bool is_first, int depth)
{
	bool is_secret = masker->expects_secret && !text_starts_with(word, "--");
	bool has_words = strpbrk(word, SPACES);
	bool is_script = masker->expects_script && has_words;
	masker->expects_secret = (!is_first || *word == '-') && announces_secret(word);
	masker->expects_script = *word == '-' && strlen(word) < 6 && matches("-*([a-z])c", word);
	/* "Authorization: Bearer VALUE" has two words to come. */
	if (is_secret && strcasecmp(word, "bearer") != 0 && strcasecmp(word, "basic") != 0) {
		masker->expects_secret = false;
		return mem_strdup(MASK);
	}
	masker->expects_secret |= is_secret;
	if (has_words && depth == MAX_NESTING)
		return mem_strdup(MASK);
	if (is_script)
		return mask_line(word, depth + 1);
	const char *value = find_option_value(masker, word);
	if (!value)
		value = find_value(word);
	AUTO_FREE char *kept =
		value ? mem_printf("%.*s" MASK, (int)(value - word), word) : mem_strdup(word);
	char *masked = mask_credentials(kept);
	AUTO_FREE char *phrase = has_words ? masked : NULL;
	return phrase ? mask_line(phrase, depth + 1) : masked;
}

static char *mask_line(const char *line, int depth)
{
	struct buffer out = {0};
	struct masker masker = {0};
	AUTO(buffer_deinit) struct buffer word = {0};
	for (const char *next = line; *next;) {
		size_t gap = strspn(next, SEPARATORS);
		buffer_put_bytes(&out, next, gap);
		const char *start = next + gap;
		if (!*start)
			break;
		next = take_word(start, &word);
		const char *text = (const char *)word.items;
		size_t length = (size_t)(next - start);
		AUTO_FREE char *masked = mask_word(&masker, text, start == line, depth);
		if (strcmp(masked, text) == 0)
			buffer_put_bytes(&out, start, length);
		else
			text_put_word(&out, masked,
				      length != strlen(text) &&
					      strpbrk(masked, SEPARATORS "'\"\\$`<>()?#"));
	}
	buffer_put_u8(&out, 0);
	return (char *)out.items;
}
/* NOLINTEND(misc-no-recursion) */

char *command_mask_secrets(const char *line)
{
	return mask_line(line, 0);
}

/* Each of these finds what is run among a program's arguments, and returns how many words it is. */
static size_t find_main_class(const struct string_list *words, size_t *first_ret)
{
	for (size_t i = 1; i < words->count; i++) {
		const char *word = words->items[i];
		*first_ret = i;
		if (matches("@(-jar|-m|--module)", word))
			return i + 1 < words->count ? 2 : 0;
		if (text_starts_with(word, "--module="))
			return 1;
		if (*word != '-' && *word != '@')
			return 1;
		i += !strchr(word, '=') &&
		     matches("@(-cp|-classpath|-p|--*-path|--add-*|--*-module?(s)|--source|"
			     "--enable-native-access)",
			     word);
	}
	return 0;
}

static size_t find_script(const struct string_list *words, size_t *first_ret)
{
	bool is_python = matches("@(python|pypy)*", path_base_name(words->items[0]));
	for (size_t i = 1; i < words->count; i++) {
		const char *word = words->items[i], *before = words->items[i - 1];
		*first_ret = i;
		if (is_python && strcmp(word, "-m") == 0)
			return i + 1 < words->count ? 2 : 0;
		/* The program is on the command line or on stdin, and its arguments follow. */
		if (matches("@(-|-*([a-zA-Z])[ceE]|-[prs]|--eval*|--print*)", word))
			return 0;
		/* After an option, a word may be its value. */
		if (*word != '-' && (i == 1 || *before != '-' || strchr(before, '=') ||
				     path_is_source_like(word) || text_ends_with(word, ".sh")))
			return i == 1 || *before == '-' || path_is_source_like(word);
	}
	return 0;
}

char *command_shorten(const char *line)
{
	AUTO(arena_deinit) struct arena arena = {0};
	AUTO(buffer_deinit) struct buffer word = {0};
	AUTO(string_list_deinit) struct string_list words = {0};
	while (*(line += strspn(line, SEPARATORS))) {
		line = take_word(line, &word);
		/* No longer word is a file or a class, and patterns are slow on it. */
		array_push(&words, word.count < 1024    ? arena_strdup(&arena, (char *)word.items)
				   : *word.items == '-' ? "-="
							: MASK);
	}
	if (!words.count)
		return mem_strdup("");
	const char *program = path_base_name(words.items[0]);
	/* Readers tell a recording of running processes by this word and the space after it. */
	if (strcmp(words.items[0], "operf") == 0 && words.count > 1)
		return mem_strdup("operf ...");
	size_t first = 0, count = 0;
	if (strcmp(program, "java") == 0)
		count = find_main_class(&words, &first);
	else if (matches("@(python|pypy|node|nodejs|ruby|perl|php|lua|luajit|julia|Rscript|dotnet|"
			 "mono|sh|bash|dash|zsh|ksh)*([0-9.])",
			 program))
		count = find_script(&words, &first);
	memmove(words.items + 1, words.items + first, count * sizeof(*words.items));
	return text_join_command(words.items, 1 + count);
}
