// Some ten seconds of work for g++ -O2: parsing, templates, optimisation and garbage collection.
#include <algorithm>
#include <future>
#include <iostream>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <variant>

template <int N> struct Key {
	int value;
	bool operator<(const Key &other) const
	{
		return value < other.value;
	}
};

template <int N> long index_letters(const std::string &text)
{
	std::map<Key<N>, std::vector<std::string>> places;
	std::vector<Key<N>> keys;
	for (char letter : text) {
		places[Key<N>{letter}].push_back(text);
		keys.push_back({letter});
	}
	std::stable_sort(keys.begin(), keys.end());
	if constexpr (N > 0)
		return places.size() + keys[0].value + index_letters<N - 1>(text);
	else
		return places.size();
}

int main(int, char **argv)
{
	std::regex pattern(argv[1]);
	std::cout << std::regex_replace(std::string(argv[2]), pattern, "x")
		  << index_letters<3>(argv[1]);
}
