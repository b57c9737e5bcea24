// Much inlining of the standard library, for the compiler to work on and for line tables to hold.
#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <unordered_map>
#include <vector>

#include "spin.h"

namespace shop
{
template <typename T> struct Basket {
	KEPT void weigh(const std::vector<T> &, int ms)
	{
		SPIN_MS(ms);
	}
};

template <typename Key> KEPT long tally(const std::vector<Key> &keys)
{
	std::map<Key, long> ordered;
	std::unordered_map<Key, std::vector<std::string>> hashed;
	for (const Key &key : keys) {
		ordered[key]++;
		hashed[key].push_back(std::to_string(ordered.size()));
	}
	std::vector<std::pair<Key, long>> rows(ordered.begin(), ordered.end());
	std::stable_sort(rows.begin(), rows.end(),
			 [](auto &a, auto &b) { return a.second < b.second; });
	return std::accumulate(rows.begin(), rows.end(), 0L, [&](long sum, auto &row) {
		return sum + long(hashed[row.first].size());
	});
}
} // namespace shop

int main(int argc, char **argv)
{
	std::vector<std::string> words(argv, argv + argc);
	shop::Basket<std::string>().weigh(words, 200);
	return shop::tally(words) + shop::tally(std::vector<double>(argc)) != 2 * argc;
}
