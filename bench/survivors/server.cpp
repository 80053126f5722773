// Four workers take in a burst of 100,000 requests, and each answers those that its neighbour read.
// Every twenty-fifth request opens a session, which stays. The workers then wait for more.
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

constexpr size_t WORKERS = 4, REQUESTS = 100000;

struct Request {
    std::map<std::string, std::string> headers;
    std::string body;
};

struct Session {
    std::string user;
    std::vector<char> state;
};

static std::vector<std::unique_ptr<Request>> queues[WORKERS];
static std::map<std::string, std::shared_ptr<Session>> sessions;
static std::mutex sessions_lock;
static pthread_barrier_t all_here;

static std::unique_ptr<Request> read_request(size_t id) {
    auto request = std::make_unique<Request>();
    request->headers["Host"] = "shop-" + std::to_string(id % 100) + ".example.org";
    request->headers["Authorization"] = "the user whose number is " + std::to_string(id);
    request->headers["Accept-Language"] = "en";
    request->body.assign(32 + id * 7919 % 1500, 'x');
    return request;
}

static void open_session(const Request &request, size_t id) {
    auto session = std::make_shared<Session>();
    session->user = request.headers.at("Authorization");
    session->state.resize(16 + id * 31 % 600);
    std::lock_guard<std::mutex> guard(sessions_lock);
    sessions["the session's token " + std::to_string(id)] = session;
}

static void work(size_t index) {
    for (size_t id = index; id < REQUESTS; id += WORKERS) {
        queues[index].push_back(read_request(id));
        if (id % 25 == 0) open_session(*queues[index].back(), id);
    }
    pthread_barrier_wait(&all_here);
    queues[(index + 1) % WORKERS].clear();
    pthread_barrier_wait(&all_here);
    pause();
}

int main() {
    pthread_barrier_init(&all_here, nullptr, WORKERS + 1);
    for (size_t i = 0; i < WORKERS; i++) std::thread(work, i).detach();
    pthread_barrier_wait(&all_here);
    pthread_barrier_wait(&all_here);
    std::cout << "dropped" << std::endl;
    std::cin.get();
}
