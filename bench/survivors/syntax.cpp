// A recursive-descent parser builds the trees of 30,000 expressions, interns the names that it
// meets at any depth, and drops the trees.
#include <iostream>
#include <memory>
#include <random>
#include <string>
#include <unordered_set>
#include <vector>

struct Node {
    std::string spelling;
    const std::string *name = nullptr;
    std::vector<std::unique_ptr<Node>> operands;
};

static std::unordered_set<std::string> names;

class Parser {
public:
    explicit Parser(const std::string &text) : next(text.c_str()) {}

    std::unique_ptr<Node> sum() { return series('+', &Parser::product); }

private:
    const char *next;

    bool accept(char wanted) { return *next == wanted && ++next; }
    std::unique_ptr<Node> product() { return series('*', &Parser::factor); }

    std::unique_ptr<Node> series(char sign, std::unique_ptr<Node> (Parser::*operand)()) {
        auto first = (this->*operand)();
        if (*next != sign) return first;
        auto node = std::make_unique<Node>();
        node->spelling = sign;
        node->operands.push_back(std::move(first));
        while (accept(sign)) node->operands.push_back((this->*operand)());
        return node;
    }

    std::unique_ptr<Node> factor() {
        if (accept('(')) {
            auto inner = sum();
            accept(')');
            return inner;
        }
        const char *start = next;
        while (std::isalnum(*next) || *next == '_') next++;
        auto leaf = std::make_unique<Node>();
        leaf->spelling.assign(start, next);
        leaf->name = &*names.insert(leaf->spelling).first;
        return leaf;
    }
};

static std::string expression(std::minstd_rand &random, unsigned depth) {
    if (depth == 0) {
        unsigned long kinds = random() % 50 ? 100 : 1000000;
        return "the_variable_number_" + std::to_string(random() % kinds);
    }
    std::string left = expression(random, depth - 1);
    left += random() % 2 ? '+' : '*';
    return '(' + left + expression(random, random() % 4 ? 0 : depth / 4) + ')';
}

static void compile() {
    std::minstd_rand random;
    std::vector<std::unique_ptr<Node>> trees(30000);
    for (auto &tree : trees) tree = Parser(expression(random, 1 + random() % 24)).sum();
}

int main() {
    compile();
    std::cout << "dropped" << std::endl;
    std::cin.get();
}
