#include "tools/query/spec/redactor.h"

#include <ctype.h>
#include <pwd.h>

#include "format/base/buffer.h"
#include "format/base/text.h"

void redactor_deinit(struct redactor *redactor)
{
	interner_deinit(&redactor->secret_words);
	interner_deinit(&redactor->hosts);
	interner_deinit(&redactor->paths);
	interner_deinit(&redactor->base_names);
	interner_deinit(&redactor->results);
	array_deinit(&redactor->namesakes);
	array_deinit(&redactor->new_paths);
	map_deinit(&redactor->source_by_original);
	map_deinit(&redactor->original_by_source);
}

static size_t word_length(const char *text)
{
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || (unsigned char)text[length] >= 0x80)
		length++;
	return length;
}

static bool is_word_end(const char *text, size_t length)
{
	return length && !word_length(text + length);
}

static void learn(struct redactor *redactor, const char *word, size_t length)
{
	if (length)
		intern(&redactor->secret_words, word, length);
}

void redactor_learn_user(struct redactor *redactor)
{
	const struct passwd *user = getpwuid(getuid());
	const char *const names[] = {user && user->pw_uid ? user->pw_name : NULL,
				     getenv("SUDO_USER")};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (names[i])
			learn(redactor, names[i], strlen(names[i]));
}

void redactor_learn_path(struct redactor *redactor, const char *path)
{
	const char *home = strstr(path, "/home/");
	if (home)
		learn(redactor, home + strlen("/home/"), strcspn(home + strlen("/home/"), "/"));
}

static const char *keep(struct redactor *redactor, char *text)
{
	AUTO_FREE char *owned = text;
	return intern_string(&redactor->results, owned);
}

const char *redact_host(struct redactor *redactor, const char *host)
{
	if (!redactor || !*host)
		return host;
	return keep(redactor,
		    mem_printf("host%u", intern(&redactor->hosts, host, strlen(host)) + 1));
}

void redactor_learn_host(struct redactor *redactor, const char *host)
{
	learn(redactor, host, strlen(host));
	learn(redactor, host, strcspn(host, "."));
}

/* The length of the longest secret that starts here, or 0. */
static size_t secret_length(const struct redactor *redactor, const char *text)
{
	uint32_t number;
	for (size_t length = strnlen(text, UINT8_MAX); length; length--)
		if (is_word_end(text, length) &&
		    interner_find(&redactor->secret_words, text, length, &number))
			return length;
	return 0;
}

const char *redact_words(struct redactor *redactor, const char *text)
{
	if (!redactor)
		return text;
	AUTO(buffer_deinit) struct buffer result = {0};
	for (text = redact_name(redactor, text); *text;) {
		size_t secret = secret_length(redactor, text);
		size_t length = secret ? secret : word_length(text) + !word_length(text);
		buffer_put_bytes(&result, secret ? "REDACTED" : text,
				 secret ? strlen("REDACTED") : length);
		text += length;
	}
	buffer_put_u8(&result, 0);
	return intern_string(&redactor->results, (const char *)result.items);
}

const char *redact_path(struct redactor *redactor, const char *path)
{
	if (!redactor || !path || !strchr(path, '/'))
		return path ? redact_words(redactor, path) : NULL;
	uint32_t number = intern(&redactor->paths, path, strlen(path));
	if (number == redactor->new_paths.count) {
		const char *name = redact_words(redactor, path_base_name(path));
		uint32_t base = intern(&redactor->base_names, name, strlen(name));
		uint32_t place = ++*array_slot(&redactor->namesakes, base);
		const char *result = keep(redactor, place == 1 ? mem_printf("/%s", name)
							       : mem_printf("/%u/%s", place, name));
		array_push(&redactor->new_paths, result);
	}
	return redactor->new_paths.items[number];
}

const char *redact_source(struct redactor *redactor, const char *path)
{
	if (!redactor || !path)
		return path;
	char *result = map_get(&redactor->source_by_original, (uintptr_t)path).pointer;
	if (!result) {
		result = arena_strdup(&redactor->results.arena, redact_path(redactor, path));
		map_put_pointer(&redactor->source_by_original, (uintptr_t)path, result);
		map_put_pointer(&redactor->original_by_source, (uintptr_t)result, (void *)path);
	}
	return result;
}

const char *redactor_original(const struct redactor *redactor, const char *path)
{
	const char *original =
		redactor ? map_get(&redactor->original_by_source, (uintptr_t)path).pointer : NULL;
	return original ? original : path;
}

static bool starts_path(const char *name, const char *at)
{
	return (*at == '/' || text_starts_with(at, "./") || text_starts_with(at, "../")) &&
	       (at == name || strchr(" :(<[='\"~*^+@", at[-1]));
}

/* As in "JS:*run /srv/my app/main.js:3:14". Java's and Go's slashes follow a letter. */
const char *redact_name(struct redactor *redactor, const char *name)
{
	if (!redactor || !name || !strchr(name, '/'))
		return name;
	AUTO(buffer_deinit) struct buffer result = {0};
	for (const char *next = name; *next; next++) {
		if (starts_path(name, next))
			next = memrchr(next, '/', strcspn(next, ":"));
		else
			buffer_put_u8(&result, (uint8_t)*next);
	}
	buffer_put_u8(&result, 0);
	return intern_string(&redactor->results, (const char *)result.items);
}
