// Work for the compiler, and then for new and delete: counts the words of standard input.
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

int main() {
    std::map<std::string, std::vector<std::unique_ptr<std::string>>> seen;
    for (std::string word; std::cin >> word;)
        seen[word].push_back(std::make_unique<std::string>(word));
    for (const auto &[word, copies] : seen)
        std::cout << *copies.back() << ' ' << copies.size() << '\n';
}
