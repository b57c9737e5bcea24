/* Masking and shortening command lines. */
#include "format/base/command_text.h"
#include "format/base/memory.h"
#include "tests/unit/support.h"

/* With no second text, the first stays as it is. */
static void check(char *(*change)(const char *), const char *const cases[][2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *once = change(cases[i][0]);
		assert_string_equal(once, cases[i][cases[i][1] != NULL]);
		AUTO_FREE char *twice = change(once);
		assert_string_equal(twice, once);
	}
}

static void secrets_are_masked(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"app --password=x -v", "app --password=*** -v"},
		{"app '--PassWord=two words' b", "app --PassWord=*** b"},
		{"app --api-key x -token -y z", "app --api-key *** -token *** z"},
		{"app --password --verbose"},
		{"java -Ddb.password=x -DapiKey=y Main",
		 "java -Ddb.password=*** -DapiKey=*** Main"},
		{"env PGPASSWORD=x AWS_SECRET_ACCESS_KEY=y app",
		 "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** app"},
		{"app --db=postgres://me:p@s/s@db/x", "app --db=postgres://***@db/x"},
		{"git clone https://x@host/r", "git clone https://***@host/r"},
		{"app 'me:x@tcp(db)/y'", "app 'me:***@tcp(db)/y'"},
		{"app 'jdbc:h2://db?user=a&password=x'", "app 'jdbc:h2://db?user=a&password=***'"},
		{"/bin/mysql -uroot -px db", "/bin/mysql -uroot -p*** db"},
		{"mysql -p db"},
		{"sshpass -p x ssh h", "sshpass -p *** ssh h"},
		{"curl -u me:x -H 'Authorization: Basic x y' h",
		 "curl -u *** -H 'Authorization: ***' h"},
		{"app '{\"token\": \"x\"}'", "app '{\"token\": ***'"},
		{"sh -c 'TOKEN=x app --secret \"a b\"; ls'",
		 "sh -c 'TOKEN=*** app --secret ***; ls'"},
		{"ssh h 'app --password x'", "ssh h 'app --password ***'"},
		{"app ghp_0123456789abcdefghij", "app ***"},
		{"app --max-tokens=5 --keyspace k --passes 3 --key-file f --no-password db"},
		{"java -cp /opt/secret:/lib 'it'\\''s' http://h/a@b -p 80"},
		{"operf -p 12 --duration 3"},
	};
	check(command_mask_secrets, cases, COUNT_OF(cases));
}

static void only_the_program_and_its_script_are_passed_on(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{"", ""},
		{"'./my app' data.py x", "'./my app'"},
		{"/usr/bin/python3.11 -u -W ignore job.py x", "/usr/bin/python3.11 job.py"},
		{"python3 -m http.server 80", "python3 -m http.server"},
		{"python3 -c 'print(1)' x.py", "python3"},
		{"sh -ec 'app x' y", "sh"},
		{"bash deploy x", "bash deploy"},
		{"node --title x --perf-prof a.js y", "node a.js"},
		{"java -Dx=y -cp lib --add-opens a/b=c app.Main x", "java app.Main"},
		{"java -Xmx1g -jar app.jar x", "java -jar app.jar"},
		{"operf -p 12", "operf ..."},
		{"opcontrol --start", "opcontrol"},
	};
	check(command_shorten, cases, COUNT_OF(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secrets_are_masked),
		cmocka_unit_test(only_the_program_and_its_script_are_passed_on),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
