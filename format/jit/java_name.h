/* Java's raw method names, such as "Ljava/lang/String;charAt(I)C", as people read them. */
#ifndef OPKIT_JIT_JAVA_NAME_H
#define OPKIT_JIT_JAVA_NAME_H

enum java_style {
	JAVA_DECLARATION, /* char java.lang.String.charAt(int) */
	JAVA_PLAIN,       /* java.lang.String.charAt */
};

/* NULL if it is no such name. The caller frees it. */
char *java_name(const char *raw, enum java_style style);

/*
 * Makes a method's or a file's name the same in every run, and plain UTF-8, in place: a hidden
 * class loses the address in its name, and a character that the JVM keeps as two surrogates becomes
 * one.
 */
void java_name_tidy(char *name);

#endif
