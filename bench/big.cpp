// Work for the compiler: a few lines that instantiate a great many templates.
#include <algorithm>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

using Index = std::map<std::string, std::vector<std::size_t>>;

Index index_words(const std::string &text, const std::string &pattern) {
    const std::regex word(pattern);
    Index index;
    for (std::sregex_iterator match(text.begin(), text.end(), word), end; match != end; ++match) {
        index[match->str()].push_back(match->position());
    }
    return index;
}

std::string shuffled_counts(const std::string &text) {
    auto pending = std::async(std::launch::deferred, index_words, text, "\\w+");
    std::unordered_map<std::string, std::size_t> counts;
    for (const auto &[word, places] : pending.get()) {
        counts[word] = places.size();
    }
    std::vector<std::pair<std::string, std::size_t>> rows(counts.begin(), counts.end());
    std::shuffle(rows.begin(), rows.end(), std::mt19937(1));
    std::stable_sort(rows.begin(), rows.end());
    std::ostringstream out;
    for (const auto &[word, count] : rows) {
        out << word << ' ' << count << '\n';
    }
    return out.str();
}
