// A C++ program heavy in new and delete: it builds documents of polymorphic nodes, copies them,
// indexes their words and keeps the latest few hundred. Prints a checksum.
#include <cstdint>
#include <cstdio>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

using Index = std::unordered_map<std::string, std::vector<std::size_t>>;

struct Node {
    virtual ~Node() = default;
    virtual std::unique_ptr<Node> clone() const = 0;
    // Adds the node's words to the index, and returns how many leaves it has.
    virtual std::size_t index(Index &words, std::size_t depth) const = 0;
};

struct Text final : Node {
    std::string word;

    explicit Text(std::string text) : word(std::move(text)) {}
    std::unique_ptr<Node> clone() const override { return std::make_unique<Text>(word); }
    std::size_t index(Index &words, std::size_t depth) const override {
        words[word].push_back(depth);
        return 1;
    }
};

struct Element final : Node {
    std::map<int, std::shared_ptr<const std::string>> attributes;
    std::vector<std::unique_ptr<Node>> children;

    std::unique_ptr<Node> clone() const override {
        auto copy = std::make_unique<Element>();
        copy->attributes = attributes;
        for (const auto &child : children) copy->children.push_back(child->clone());
        return copy;
    }
    std::size_t index(Index &words, std::size_t depth) const override {
        std::size_t leaves = attributes.size();
        for (const auto &child : children) leaves += child->index(words, depth + 1);
        return leaves;
    }
};

std::string make_word(std::minstd_rand &random) {
    auto bits = random();
    return std::string(4 + bits % 60, static_cast<char>('a' + bits / 60 % 4));
}

std::unique_ptr<Node> make_node(std::minstd_rand &random, int depth) {
    if (depth == 0) return std::make_unique<Text>(make_word(random));
    auto element = std::make_unique<Element>();
    for (auto count = random() % 4; count > 0; count--) {
        auto value = std::make_shared<const std::string>(make_word(random));
        element->attributes[static_cast<int>(random() % 16)] = std::move(value);
    }
    for (auto count = 1 + random() % 5; count > 0; count--)
        element->children.push_back(make_node(random, depth - 1));
    return element;
}

} // namespace

int main() {
    constexpr std::size_t documents = 1300, kept = 400;
    std::minstd_rand random(1);
    std::deque<std::unique_ptr<Node>> recent;
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < documents; i++) {
        auto draft = make_node(random, 5);
        Index words;
        sum += draft->index(words, 0);
        sum += words.size();
        recent.push_back(draft->clone());
        if (recent.size() > kept) recent.pop_front();
    }
    std::printf("%llu\n", static_cast<unsigned long long>(sum));
}
