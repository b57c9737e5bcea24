#include "format/base/file_kind.h"

#include <grp.h>
#include <pwd.h>
#include <strings.h>

#include "format/base/array.h"
#include "format/base/text.h"

#define MAGIC(bytes, kind)                     \
	{                                      \
		bytes, sizeof(bytes) - 1, kind \
	}

static const struct magic {
	const char *bytes;
	size_t size;
	enum file_kind kind;
} magics[] = {
	MAGIC("\177ELF", FILE_PROGRAM),
	MAGIC("#!", FILE_PROGRAM),
	MAGIC("!<arch>\n", FILE_PROGRAM),
	MAGIC("\xca\xfe\xba\xbe", FILE_PROGRAM), /* a Java class */
	MAGIC("PK\3\4", FILE_PROGRAM),           /* a jar */
	MAGIC("\0asm", FILE_PROGRAM),
	MAGIC("\x89OPA", FILE_ARCHIVE),
	MAGIC("PERFILE2", FILE_FOREIGN_RECORDING),
	MAGIC("2ELIFREP", FILE_FOREIGN_RECORDING),
	MAGIC("DTiJ", FILE_FOREIGN_RECORDING),  /* a jitdump */
	MAGIC("DAE\n", FILE_FOREIGN_RECORDING), /* an OProfile sample file */
	MAGIC("FLR\0", FILE_FOREIGN_RECORDING),
	MAGIC("CPU: ", FILE_REPORT),
	MAGIC("gmon\1\0", FILE_REPORT),
	MAGIC("\nEvents were actively counted", FILE_REPORT),
};

enum file_kind file_kind_of(int fd)
{
	char start[32];
	ssize_t size = pread(fd, start, sizeof(start), 0);
	for (const struct magic *magic = magics; magic < magics + COUNT_OF(magics); magic++)
		if (size >= (ssize_t)magic->size && memcmp(start, magic->bytes, magic->size) == 0)
			return magic->kind;
	return size ? FILE_OTHER : FILE_EMPTY;
}

/* The list has a space before and after each. */
static bool has_extension(const char *path, const char *extensions)
{
	const char *name = path_base_name(path), *dot = strrchr(name, '.');
	if (!dot || dot == name || strchr(dot, ' '))
		return false;
	AUTO_FREE char *word = mem_printf(" %s ", dot + 1);
	return strcasestr(extensions, word);
}

bool path_is_c_source(const char *path)
{
	return has_extension(path, " c h cc cp cpp cxx c++ hh hp hpp hxx h++ tcc txx tpp ipp inl ");
}

bool path_is_script(const char *path)
{
	return has_extension(path,
			     " js mjs cjs jsx ts mts cts tsx py rb pl pm php lua jl r exs el ");
}

bool path_is_source_like(const char *path)
{
	return path_is_c_source(path) || path_is_script(path) ||
	       has_extension(path, " inc def i ii ixx cppm icc cu cuh cl ispc m mm s sx asm nasm y "
				   "yy ypp l ll lex lpp rl re gperf f for ftn f77 f90 f95 f03 f08 "
				   "rs go d di zig nim v vala swift adb ads pas pp ml mli mll mly "
				   "hs lhs cr odin cob cbl java kt kts scala groovy clj cljc cs fs "
				   "wat pyx pxd pxi xs erl hrl ex dart lisp scm ");
}

bool path_may_be_source(const char *path)
{
	return strchr(path_base_name(path), '.') && !strstr(path, "/.") &&
	       !has_extension(path,
			      " txt md log csv tsv json yml yaml toml xml ini cfg cnf conf config "
			      "properties env pem key crt pub p12 pfx jks gpg asc kdbx db "
			      "sqlite sql dat data bin bak old orig sh secret secrets token "
			      "tfvars tfstate pdf doc docx xls xlsx eml gz zip tar opa ");
}

bool path_is_within(const char *path, const char *directory)
{
	size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
	return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
}

static bool is_member(uid_t user, gid_t group)
{
	const struct passwd *entry = getpwuid(user);
	gid_t groups[256];
	int count = COUNT_OF(groups);
	if (!entry || getgrouplist(entry->pw_name, entry->pw_gid, groups, &count) < 0)
		return false;
	while (count--)
		if (groups[count] == group)
			return true;
	return false;
}

/* Shortens an absolute path to its directory. False at the top. */
static bool go_up(char *path)
{
	char *slash = strrchr(path, '/');
	if (!slash || !path[1])
		return false;
	slash[slash == path] = 0;
	return true;
}

bool file_is_readable_by(const char *real_path, uid_t user)
{
	AUTO_FREE char *path = mem_strdup(real_path);
	for (mode_t right = S_IROTH; user; right = S_IXOTH) {
		struct stat status;
		if (stat(path, &status) != 0)
			return false;
		int shift = status.st_uid == user ? 6 : is_member(user, status.st_gid) ? 3 : 0;
		if (!(status.st_mode >> shift & right))
			return false;
		if (!go_up(path))
			break;
	}
	return true;
}

bool file_is_public_in(const char *path, const char *directory)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_FREE char *place = realpath(directory, NULL);
	if (!real || !place)
		return false;
	for (mode_t rights = S_IRGRP | S_IROTH; !path_is_within(place, real);
	     rights = S_IXGRP | S_IXOTH, go_up(real)) {
		struct stat status;
		if (stat(real, &status) != 0 || (status.st_mode & rights) != rights)
			return false;
	}
	return true;
}
